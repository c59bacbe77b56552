<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Line"
    android:minHeight="60dp"
    android:paddingStart="4dp"
    android:paddingEnd="16dp">
    <ImageButton
        android:id="@+id/back"
        style="@style/IconButton"
        android:src="@drawable/ic_back"
        android:contentDescription="@string/back" />
    <TextView
        android:id="@+id/title"
        style="@style/Text.Title"
        android:layout_width="0dp"
        android:layout_weight="1"
        android:textSize="20sp"
        android:ellipsize="end"
        android:maxLines="2"
        android:layout_marginHorizontal="4dp" />
    <Chronometer
        android:id="@+id/countdown"
        style="@style/Text.Chip"
        android:countDown="true"
        android:visibility="gone" />
</LinearLayout>
