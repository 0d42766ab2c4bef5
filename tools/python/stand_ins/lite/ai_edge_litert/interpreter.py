"""Tenon's interpreter, under this name."""

from tenon.lite import *
