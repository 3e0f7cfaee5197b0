"""A board as components, pins and nets. The op-amp deck, the parts list and the KiCad project are printed from it.

devices   what can be bought, and its pins      cell     one block's components, where they are drawn
blocks, shapers, support   each circuit         circuit  all of them, in packages     rules   electrical limits
trims     trimmers and links
"""
