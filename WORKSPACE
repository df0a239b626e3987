workspace(name = "tessera")

load("//third_party:repositories.bzl", "tessera_development_repositories", "tessera_repositories")

tessera_repositories()

tessera_development_repositories()
