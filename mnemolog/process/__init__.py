"""Threads, forks and exit: sharing a process with an application that is not ours."""
