"""Reading a repository without running anything that it names, or believing anything unchecked."""
