<?xml version="1.0" encoding="UTF-8"?>
<job id="ioSampleJob" xmlns="http://www.springframework.org/schema/batch">
  <description>Copy ten items into the table `items`.</description>
  <step id="step1">
    <tasklet>
      <chunk reader="itemReader" writer="itemWriter" commit-interval="2"/>
    </tasklet>
  </step>
</job>
