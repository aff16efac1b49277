"""Tables, figures and sentences as terminal text, an HTML page, a notebook's output and LaTeX."""
