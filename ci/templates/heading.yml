# Written by `plugsmith ci` from the manifest and its [ci] table. Do not edit.
#
# Set one of these variables, to say where plugsmith %version% comes from:
#   PLUGSMITH_RELEASES   the address below which v%version%/ holds its static program
#   PLUGSMITH_GIT        a Git repository with the tag v%version%, to build it from
# Set these secrets for the environment `release`, unless [ci] has `sign = false`:
#   PLUGSMITH_SECRET_KEY, PLUGSMITH_SIGN_PASSWORD   a minisign secret key, and its password if it has one

