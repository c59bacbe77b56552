<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column"
    android:paddingHorizontal="20dp"
    android:paddingVertical="4dp">
    <TextView android:id="@+id/summary" style="@style/Text.Code" />
    <TextView android:id="@+id/note" style="@style/Text.Muted" android:textSize="12sp" />
</LinearLayout>
