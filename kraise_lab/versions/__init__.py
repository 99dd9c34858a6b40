"""All that differs between the versions of our dependencies, from Colab's to the newest.

There is a module for each library, so that none is loaded before it is needed.
"""
