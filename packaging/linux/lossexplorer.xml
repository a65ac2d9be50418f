<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-lossexplorer">
    <comment>Loss Explorer scene or lesson</comment>
    <sub-class-of type="application/json"/>
    <glob pattern="*.lossx"/>
  </mime-type>
</mime-info>
