workspace(name = "jax_linalg")

load("//build/bazel:stubs.bzl", "stub_default_repositories")

stub_default_repositories()

load("//build/bazel:repositories.bzl", "cuda_repository", "headers_repository", "python_repository", "rocm_repository", "settings_repository")

headers_repository(name = "headers")

python_repository(name = "python")

settings_repository(name = "settings")

# Only targets tagged "manual" use these, so that no other build needs a vendor's tools.
cuda_repository(name = "cuda12")

cuda_repository(name = "cuda13")

rocm_repository(name = "rocm")
