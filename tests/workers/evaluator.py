"""A worker that evaluates each request."""

import os
import subprocess
import sys
import time


def start(**names):
    names |= {"os": os, "subprocess": subprocess, "sys": sys, "time": time}
    return lambda expression: eval(expression, names)
