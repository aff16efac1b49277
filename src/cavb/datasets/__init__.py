"""Panels that come from elsewhere: vendors' files, and simulators whose truth is known."""
