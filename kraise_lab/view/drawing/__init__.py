"""A picture is plain shapes in named inks, drawn once and rendered as SVG or as a matplotlib figure."""
