usage_report = declare_dependency() # PLACEHOLDER
