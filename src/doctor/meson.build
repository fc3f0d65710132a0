doctor = declare_dependency() # PLACEHOLDER
