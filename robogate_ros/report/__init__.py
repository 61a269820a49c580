"""HTML pages and other exports. They present a verdict, and never decide one."""
