// cmake detects protobuf's include directory by this header.
