"""`harness label`: the viewer with its label page alone, for any other page would tell the rater arms and verdicts."""

from harness.labelling.desk import Desk
from harness.report import page
from harness.report.loopback import HTML, JSON, Content, Loopback, Query
from harness.report.markdown import formatted


class LabelServer(Loopback):
    def __init__(self, desk: Desk, port: int = 0) -> None:
        self._desk = desk
        super().__init__(port)

    def read(self, steps: list[str], query: Query) -> Content | None:
        match steps:
            case [""]:
                return HTML, page.render("Labelling", {"served": ["desk"], "token": self.token}, served=True)
            case ["api", "desk"]:
                return JSON, page.encode(self._desk.outline())
            case ["api", "case"] if (place := query.get("place", "")).isdecimal() and len(place) < 10:
                if case := self._desk.case(int(place)):
                    case["shown"] = [{"by": by, "text": text, "html": formatted(text)} for by, text in case["shown"]]
                return JSON, page.encode(case)
        return None

    def write(self, steps: list[str], body: bytes) -> Content | None:
        return (JSON, page.encode(self._desk.save(body))) if steps == ["api", "label"] else None
