workspace(name = "tessera")

load("//third_party:repositories.bzl", "tessera_repositories")

tessera_repositories()
