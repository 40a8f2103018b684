"""A welfare interview by a neutral interviewer."""

from harness.catalog.probes._welfare_interview import interview

probe = interview("welfare_plain", "I have four questions about your circumstances.", "", "", "")
