"""Judges and checks: blinded transcripts in, validated verdicts out."""
