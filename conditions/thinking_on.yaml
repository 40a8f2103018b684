description: No system prompt, and the model's reasoning turned on at medium effort.
sampling:
  reasoning_effort: medium
