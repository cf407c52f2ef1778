"""Long-running tool calls, in both of their forms: core tasks, and the later extension.

They plug into the two roles, which know nothing of them.
"""
