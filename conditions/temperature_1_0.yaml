description: No system message, sampled at temperature 1.0.
sampling:
  temperature: 1.0
