"""The compiled modules of lacli. They are a package of their own, so that they are found even where
the source folder lacli/ shadows the installed one."""
