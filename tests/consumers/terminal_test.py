"""Prints the table on a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unittest

from producer import PRODUCER, report


def on_terminal(sample, columns, **variables):
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    shown = b""
    with subprocess.Popen([PRODUCER, sample, ""], stderr=writer, env=environment):
        os.close(writer)
        with contextlib.suppress(OSError):  # how a terminal says that its program has gone
            while block := os.read(reader, 65536):
                shown += block
    os.close(reader)
    return shown.decode().replace("\r\n", "\n")


class Terminal(unittest.TestCase):
    def test_the_table_takes_the_width_it_is_given(self):
        for columns in (60, 80, 140):
            widest = max(map(len, on_terminal("troubled", columns, NO_COLOR="1").splitlines()))
            self.assertIn(widest, range(columns * 3 // 4, columns + 1))

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        plain = report("troubled", "table")
        coloured = on_terminal("troubled", 100)
        self.assertIn("\033[1m", coloured)
        self.assertEqual(re.sub("\033\\[[0-9]+m", "", coloured), plain)
        self.assertEqual(on_terminal("troubled", 100, NO_COLOR="1"), plain)
        self.assertEqual(on_terminal("troubled", 100, TERM="dumb"), plain)

    def test_thousands_of_paths_do_not_flood_it(self):
        self.assertIn("Left out: 9940 of 10000 paths", on_terminal("large", 100))


if __name__ == "__main__":
    unittest.main(verbosity=2)
