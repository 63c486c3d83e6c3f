"""What a project's tools need from outside it: libraries, tool packages from git, and the pins of both."""
