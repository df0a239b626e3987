workspace(name = "tessera")

load("//python:wheel_tools.bzl", "wheel_tools")
load("//third_party:repositories.bzl", "tessera_repositories")

wheel_tools(name = "wheel_tools")

tessera_repositories()
