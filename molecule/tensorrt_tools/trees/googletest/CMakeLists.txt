# A fake googletest.
cmake_minimum_required(VERSION 3.13)
project(standin NONE)
file(WRITE ${CMAKE_BINARY_DIR}/gtest.h "")
install(FILES ${CMAKE_BINARY_DIR}/gtest.h DESTINATION include/gtest)
