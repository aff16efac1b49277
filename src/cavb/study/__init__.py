"""The rolling study: its schedule, its fits, its scores and the folder that keeps them."""
