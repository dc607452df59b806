# Taken to be an H100 in all but its NVLink; unverified.
extends: h100-sxm
name: h800
