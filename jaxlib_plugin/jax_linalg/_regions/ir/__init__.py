"""The intermediate representation (IR) of a region, and the means to build, print and check it."""
