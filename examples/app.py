"""Two Gibbs Lab figures in an app of your own: panel serve examples/app.py"""

import panel as pn
from bokeh.plotting import figure

import gibbslab
from gibbslab.core import gibbs_weights

pn.extension()

# A widget of yours drives the figure's β.
beta = pn.widgets.FloatSlider(name="My β", start=0.0, end=2.0, step=0.01, value=0.18)
head = gibbslab.show("tab=attention&view=heatmap", beta=beta)

# A drag in the figure reaches your own code.
gas = gibbslab.show("tab=lattice", temperature=0.5)
report = pn.pane.Str(
    pn.bind(lambda t: f"The gas is at T = {t:.3f}", gas.settings.param.temperature)
)


def three_levels(value: float) -> figure:
    """A plain Bokeh plot of yours, made with the same science."""
    plot = figure(height=200, width=400, title="The weights of three scores", tools="")
    plot.vbar(x=[1, 2, 3], top=gibbs_weights([1.0, 2.0, 4.0], value), width=0.8)
    return plot


mine = pn.Row(beta, pn.bind(three_levels, head.settings.param.beta))
pn.Column("# My lecture", gas, report, mine, head, max_width=1100).servable(title="My lecture")
