# The ten shared classes in the benchmark's order, so that either data set's folder names work.
rename_classes = dict(
    Basketball="shoot_ball",
    Diving="dive",
    Fencing="fencing",
    GolfSwing="golf",
    PullUps="pullup",
    Punch="punch",
    PushUps="pushup",
    Biking="ride_bike",
    HorseRiding="ride_horse",
    Archery="shoot_bow",
)
