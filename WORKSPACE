workspace(name = "tessera")

load("//python:wheel_tools.bzl", "wheel_tools")
load("//third_party:repositories.bzl", "tessera_development_repositories", "tessera_repositories")

tessera_repositories()

tessera_development_repositories()

wheel_tools(name = "wheel_tools")
