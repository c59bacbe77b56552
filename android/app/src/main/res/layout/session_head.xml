<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Column">
    <TextView
        android:id="@+id/subtitle"
        style="@style/Text.Muted"
        android:layout_marginTop="2dp"
        android:ellipsize="end"
        android:maxLines="2" />
    <TextView android:id="@+id/state" style="@style/Text.Chip" android:layout_marginTop="6dp" />
</LinearLayout>
