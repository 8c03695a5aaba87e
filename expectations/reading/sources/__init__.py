"""Splitting files, frames and queries into named columns of cells, without typing them."""
