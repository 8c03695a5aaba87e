"""Tests of whether gaps fall completely at random."""
