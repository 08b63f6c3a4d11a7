# These precede the product's own launchers, and change no flag.
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "${CMAKE_CURRENT_LIST_DIR}/measure <LANGUAGE> <SOURCE>")
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK "${CMAKE_CURRENT_LIST_DIR}/measure link <TARGET>")
