# Takes a recipe's sources from the checkout that holds this layer.

require plugsmith-license.inc

# nooelint: oelint.vars.fileextrapaths,oelint.vars.outofcontext
FILESEXTRAPATHS:prepend := "${@os.path.normpath(d.getVar('PLUGSMITH_CHECKOUT'))}:"

SRC_URI += "\
    file://LICENSE-APACHE;subdir=${BP} \
    file://LICENSE-MIT;subdir=${BP} \
"
