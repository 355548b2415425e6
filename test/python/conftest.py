import pytest
from support import line_program

import dtc


@pytest.fixture(scope="session")
def program():
    return line_program()


@pytest.fixture
def trainer(program):
    return dtc.Trainer(program, threads=1)
