"""moto on loopback."""

import os

from moto.server import main

main(["-H", "127.0.0.1", "-p", os.environ["MOTO_PORT"]])
