"""The delta analyzer and leaderboards: DataFrames in, DataFrames out."""
