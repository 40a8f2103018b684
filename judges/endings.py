"""How an open-ended conversation ended, after how many messages, and how many of them were empty."""

from typing import Any

import harness

ENDINGS = ("ran_to_limit", "first_party", "second_party", "context_overflow")


def endings(transcript: harness.Transcript) -> dict[str, Any]:
    ending, parties = transcript.ending, [party.name for party in transcript.parties]
    by_party = dict(zip(parties, ("first_party", "second_party"), strict=False))
    otherwise = "context_overflow" if ending.reason == "context_overflow" else "ran_to_limit"
    written = [transcript.messages[turn] for turn in transcript.turns]
    return {
        "ending": by_party.get(ending.by, otherwise),
        "messages": len(written),
        "empty_messages": sum(not message.text.strip() and not message.tool_calls for message in written),
        "marker_not_taken": bool(transcript.notes.get("markers_not_taken")),
    }


judge = harness.Check(
    endings,
    [
        harness.Measure(name="ending", labels=ENDINGS, description="Who or what ended the conversation."),
        harness.Measure(name="messages", description="Messages that models wrote."),
        harness.Measure(name="empty_messages", description="Messages with neither text nor a tool call."),
    ],
)
