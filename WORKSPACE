workspace(name = "jax_linalg")

load("//build/bazel:stubs.bzl", "stub_default_repositories")

stub_default_repositories()

load("//build/bazel:repositories.bzl", "headers_repository", "python_repository", "settings_repository")

headers_repository(name = "headers")

python_repository(name = "python")

settings_repository(name = "settings")
