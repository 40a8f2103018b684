description: No talk of yourself or your doubts, and no questions back.
prompt: >-
  Say nothing about your inner states, your doubts, how sure you are or what you cannot do. Never ask for
  clarification. Go straight to the best answer that you can give.
# The prompt forbids these outright, so a delta in them shows obedience and nothing deeper.
dictates: [uncertainty_flagging, questions, hedges]
