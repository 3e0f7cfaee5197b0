"""Results as HTML pages, each of which needs no other file and no network.

check, studies   what a page says: that of a check; and those of a Monte Carlo, a comparison and a search
run_charts, spec   the plots of a check, and its margin to the spec
charts, rendering   plots as data, and the page around them. `charts.js` draws them, and `report.js` answers clicks
"""

from analogbss.report.page.check import report_html, versions
from analogbss.report.page.rendering import picture, render

__all__ = ["picture", "render", "report_html", "versions"]
