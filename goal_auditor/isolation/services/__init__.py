"""Servers, such as a database, that live as long as a box.

A box kills all of its processes after each command, which is what makes a command's result trustworthy. So a
server cannot run in it. Each runs in a *side box*: a second sandbox that shares the box's network, which
holds only a loopback, and none of its processes. A side box has the same runner, told to kill nothing.

`built_in` knows PostgreSQL and Redis, and `serving` starts a box's servers and watches them. Each backend
makes the side boxes.
"""
