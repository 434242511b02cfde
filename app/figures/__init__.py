"""What a view is declared with: panes, plots and the design tokens."""
