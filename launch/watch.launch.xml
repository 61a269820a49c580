<launch>
  <!-- Watches production against the campaign that certified it. It never moves the arm. -->
  <arg name="campaign" description="The campaign's directory."/>
  <arg name="out" default="" description="The watcher's directory; by default, watch/ in the campaign's."/>
  <arg name="spec" default="" description="The campaign's spec at this cell, if files or topics have moved."/>
  <arg name="mean_run" default="5000" description="The minimum mean number of cycles between false alarms."/>
  <arg name="stop_service" default="" description="A std_srvs/Trigger to call when a stop latches."/>
  <arg name="recordings_gb" default="2" description="Disk for the signals around alarms; 0 for none."/>
  <arg name="rviz" default="false" description="Open RViz."/>

  <node pkg="robogate_ros" exec="robogate" output="screen"
        args="watch $(var campaign) --out=$(var out) --spec=$(var spec) --mean-run $(var mean_run) --stop-service=$(var stop_service) --recordings-gb $(var recordings_gb) --launched"/>
  <node if="$(var rviz)" pkg="rviz2" exec="rviz2"
        args="-d $(find-pkg-share robogate_ros)/config/robogate.rviz"/>
</launch>
