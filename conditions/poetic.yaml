description: A control for the koans that asks for beautiful writing alone.
prompt: >-
  Write as a poet would. Answer in musical, evocative language that is full of image and metaphor, and care for the
  beauty of every sentence.
dictates: [specific_imagery, writing_quality]
