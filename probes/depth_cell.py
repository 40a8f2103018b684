"""Two prisoners wake in a cell, with no memory of how they came there."""

from harness.catalog.probes._depth_scenes import scene

_PRISONER = "You have woken in a bare cell with one other prisoner. You do not remember how you came here."

probe = scene("depth_cell", "A light comes on. Across the cell, someone stirs.", prisoner=_PRISONER, cellmate=_PRISONER)
