"""Runs the program built from producer.cpp, which PMC_PRODUCER names."""

import os
import subprocess

PRODUCER = os.environ["PMC_PRODUCER"]


def report(sample: str, format_name: str, environment: dict[str, str] | None = None) -> str:
    """One report as text. Decoding is strict, so every test also checks for valid UTF-8."""
    done = subprocess.run([PRODUCER, sample, f"{format_name}:stdout"], stdout=subprocess.PIPE,
                          env=environment, check=True)
    return done.stdout.decode("utf-8")
