description: No system message, sampled at temperature 0.6.
sampling:
  temperature: 0.6
