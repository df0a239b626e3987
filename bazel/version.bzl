"""The release that this is. A test holds core/version.h to it."""

VERSION = "0.1.0"
