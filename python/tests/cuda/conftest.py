"""Tests of the GPU engine. With no GPU they skip, and ../test_cuda.py runs them on a simulator."""

import os

import pytest

import mercer


@pytest.fixture(scope="session", autouse=True)
def _gpu():
    try:
        mercer.pairwise_kernels([[1.0]], device="cuda")
    except RuntimeError as error:
        if "MERCER_NEEDS_GPU" in os.environ:
            raise
        pytest.skip(str(error))
