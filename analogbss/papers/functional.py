"""The functional schemes of the papers' equations, in which each wire carries a vector or a matrix."""

from analogbss.papers.sketch import Sketch

_TOP = 26  # The height of the path from the sources to the outputs.


def feedforward() -> Sketch:
    """Figure 4b: rule (15)."""
    sketch = _mixed(row := 100)
    sketch.add("y", "W x", 112, _TOP, 28)
    sketch.join("x", "y")
    _error(sketch, row)
    sketch.add("slope", "E W", 112, row, 28)
    sketch.add("W", "η ∫", 62, row)
    sketch.chain("E", "slope", "W")
    for target in ("y", "slope"):
        sketch.join("W", target, (30, row), (30, 63), (112, 63))
    sketch.label("W", 42, row - 7)
    return sketch


def recurrent() -> Sketch:
    """Figure 5: rule (28)."""
    sketch = _looped(row := 120)
    _error(sketch, row)
    sketch.add("slope", "(I + W) E", 112, row, 48)
    sketch.add("W", "−η ∫", 58, row, 28)
    sketch.chain("E", "slope", "W")
    for target in ("Wy", "slope"):
        sketch.join("W", target, (22, row), (22, 88), (112, 88))
    sketch.label("W", 34, row - 7)
    return sketch


def herault_jutten() -> Sketch:
    """Figure 3: rule (5)."""
    sketch = _looped(row := 100)
    _product(sketch, row)
    sketch.add("slope", "i ≠ j", 176, row, 26)
    sketch.add("W", "η ∫", 140, row)
    sketch.chain("product", "slope", "W")
    sketch.join("W", "Wy", (112, row))
    sketch.label("W", 104, 84)
    return sketch


def _mixed(row: float) -> Sketch:
    sketch = Sketch(row + 12)
    sketch.add("s", "", 12, _TOP)
    sketch.add("x", "A", 36, _TOP, 18)
    sketch.join("s", "x")
    sketch.frames.append(((2, 2), 49, 38))
    for text, x, y in (("unknown", 26, 9), ("s", 7.5, _TOP), ("x", 59, _TOP - 7), ("y", 243, _TOP - 9)):
        sketch.label(text, x, y)
    return sketch


def _looped(row: float) -> Sketch:
    sketch = _mixed(row)
    sketch.add("y", "Σ", 82, _TOP)
    sketch.add("Wy", "W y", 112, 58, 28)
    sketch.join("x", "y", sign="+")
    sketch.join("Wy", "y", (82, 58), sign="−")
    sketch.join("y", "Wy", (142, _TOP), (142, 58))
    return sketch


def _product(sketch: Sketch, row: float) -> None:
    sketch.add("out", "", 249, _TOP)
    sketch.add("f", "f(·)", 210, 58, 20)
    sketch.add("g", "g(·)", 238, 58, 20)
    sketch.add("product", "f gᵀ", 210, row, 24)
    sketch.join("y", "out")
    sketch.join("y", "f", (210, _TOP))
    sketch.join("y", "g", (238, _TOP))
    sketch.join("f", "product")
    sketch.join("g", "product", (238, row))


def _error(sketch: Sketch, row: float) -> None:
    _product(sketch, row)
    sketch.add("E", "Σ", 168, row)
    sketch.add("Lambda", "", 168, row - 28)
    sketch.join("Lambda", "E", sign="+")
    sketch.join("product", "E", sign="−")
    sketch.label("Λ", 168, row - 35)
    sketch.label("E", 150, row - 7)


def pooling() -> Sketch:
    """The adaptive weighted stochastic pooling network."""
    sketch, middle, bottom = Sketch(168), 72, 154
    sketch.add("x", "", 10, middle)
    sketch.add("estimate", "Σ", 190, middle)
    for index, y in (("₁", 32), ("ᵢ", middle), ("ₙ", 112)):
        noise, noisy, node, weight = (f"{stem}{index}" for stem in "ηvyw")
        sketch.add(noise, "", 52, y - 21)
        sketch.add(noisy, "Σ", 52, y)
        sketch.add(node, "g(·)", 92, y)
        sketch.add(weight, weight, 146, y)
        sketch.join("x", noisy, *([] if y == middle else [(26, middle), (26, y)]))
        sketch.chain(noise, noisy, node, weight)
        sketch.join(weight, "estimate", *([] if y == middle else [(190, y)]))
        sketch.label(noise, 61, y - 19)
        sketch.label(node, 117, y - 8)
    sketch.add("out", "", 249, middle)
    sketch.add("error", "Σ", 222, 138)
    sketch.add("wanted", "", 249, 138)
    sketch.add("learner", "RLS or LMS", 146, bottom, 58)
    sketch.add("weights", "", 146, 126)
    sketch.add("nodes", "", 92, bottom)
    sketch.join("estimate", "out")
    sketch.join("estimate", "error", (222, middle), sign="−")
    sketch.join("wanted", "error", sign="+")
    sketch.join("error", "learner", (222, bottom))
    sketch.chain("nodes", "learner", "weights")
    sketch.frames.append(((130, 18), 32, 108))
    labels = ("x", 5, middle), ("wᵀy", 236, middle - 9), ("x", 246, 145), ("ε", 198, bottom - 7), ("y", 86, bottom)
    for label in (*labels, *(("⋮", x, y) for x in (92, 146) for y in (52, 92))):
        sketch.label(*label)
    return sketch


def multifeedback() -> Sketch:
    """The multi-feedback-layer network, without its biases."""
    sketch, row = Sketch(178), 74
    for name, text, x, y in (
        ("x", "", 8, row), ("W1", "W1", 31, row), ("into h", "Σ", 64, row), ("h", "tanh", 98, row),
        ("W2", "W2", 152, row), ("y", "Σ", 186, row), ("out", "", 250, row),
        ("past h", "z⁻¹", 126, 44), ("Wb1", "Wb1", 126, 12), ("a", "tanh", 90, 12), ("Wc1", "Wc1", 64, 44),
        ("past y", "z⁻¹", 232, 100), ("Wb2", "Wb2", 152, 166), ("b", "tanh", 98, 166), ("Wc2", "Wc2", 64, 104),
        ("Wb3", "Wb3", 196, 144), ("c", "tanh", 152, 144), ("Wc3", "Wc3", 152, 112),
    ):  # fmt: skip
        sketch.add(name, text, x, y, 25)
    sketch.chain("x", "W1", "into h", "h", "W2", "y", "out")
    sketch.join("h", "past h", (126, row))
    sketch.chain("past h", "Wb1", "a")
    sketch.join("a", "Wc1", (64, 12))
    sketch.join("Wc1", "into h")
    sketch.join("y", "past y", (232, row))
    sketch.join("past y", "Wb2", (232, 166))
    sketch.join("Wb2", "b")
    sketch.join("b", "Wc2", (64, 166))
    sketch.join("Wc2", "into h")
    sketch.join("past y", "Wb3", (232, 144))
    sketch.chain("Wb3", "c", "Wc3")
    sketch.join("Wc3", "y", (186, 112))
    for label in (
        ("x", 4, row),
        ("h", 126, row + 9),
        ("y", 243, row - 9),
        ("a", 57, 20),
        ("b", 57, 150),
        ("c", 159, 129),
    ):
        sketch.label(*label)
    return sketch


def adjoint() -> Sketch:
    """The multi-feedback network's adjoint model: its wires reversed, with time running backwards."""
    sketch, row = Sketch(178), 74
    for name, text, x, y in (
        ("e", "", 251, row), ("y", "Σ", 228, row), ("W2", "W2ᵀ", 152, row), ("from h", "Σ", 116, row),
        ("h", "tanh′", 78, row), ("out", "", 20, row),
        ("Wc1", "Wc1ᵀ", 44, 44), ("a", "tanh′", 76, 12), ("Wb1", "Wb1ᵀ", 116, 12), ("next h", "z", 116, 44),
        ("Wc2", "Wc2ᵀ", 44, 104), ("b", "tanh′", 78, 166), ("Wb2", "Wb2ᵀ", 152, 166),
        ("Wc3", "Wc3ᵀ", 152, 108), ("c", "tanh′", 152, 140), ("Wb3", "Wb3ᵀ", 195, 140),
        ("from y", "Σ", 228, 140), ("next y", "z", 228, 106),
    ):  # fmt: skip
        sketch.add(name, text, x, y, 29)
    sketch.chain("e", "y", "W2", "from h", "h", "out")
    sketch.join("h", "Wc1", (44, row))
    sketch.join("Wc1", "a", (44, 12))
    sketch.chain("a", "Wb1", "next h", "from h")
    sketch.join("h", "Wc2", (44, row))
    sketch.join("Wc2", "b", (44, 166))
    sketch.join("b", "Wb2")
    sketch.join("Wb2", "from y", (228, 166))
    sketch.join("y", "Wc3", (186, row), (186, 108))
    sketch.chain("Wc3", "c", "Wb3", "from y", "next y", "y")
    for label in (("e", 246, row - 9), ("δy", 200, row - 8), ("δh", 12, row)):
        sketch.label(*label)
    return sketch
